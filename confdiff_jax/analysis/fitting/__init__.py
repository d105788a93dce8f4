"""The procedure that turns answers into a scorer, for every learner. Start at `procedure.Fit`.

Preparing   settings, problem, method, roster, groups, duplicates
Fitting     procedure, folds, cross_fitting, adjustments, calibration, score_scale
Other uses  outlook, choosing, sharing
"""
