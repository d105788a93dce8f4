"""The procedure that turns answers into a scorer, for every learner. Start at `procedure.Fit`.

Preparing   settings, problem, method, model_judges, judge_estimates, groups, duplicates
Fitting     procedure, folds, cross_fitting, calibration, score_scale
Figures     model_figures, summary, ranking_figures, forecasting, assessment/
Other uses  ranking, choosing
"""
