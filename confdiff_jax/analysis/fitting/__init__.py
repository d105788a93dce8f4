"""The procedure that turns answers into a scorer, for every learner. Start at `procedure.Fit`.

Preparing   preparation, order; for a classifier settings, problem, screening
Fitting     procedure, folds, cross_fitting, calibration, score_scale, learners/
Figures     model_figures, ranking_figures, group_means, forecasting, assessment/
Other uses  ranking, choosing
"""
