"""Learners fit a scorer to features and judgments. `learner.py` defines their interface."""
