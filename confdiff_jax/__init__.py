"""Learn a binary classifier from unlabelled pairs with a confidence difference."""
