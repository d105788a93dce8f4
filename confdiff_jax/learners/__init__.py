"""Features and judgments in, a scorer out. `learner.py` says what a learner must do."""
