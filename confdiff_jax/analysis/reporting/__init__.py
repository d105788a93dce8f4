"""What may be said about a result, and the two reports that say it.

    The figures   summary (a model's, as saved), ranking_figures (a ranking's)
    One voice     findings (the figures that advice needs), advice, verdicts, steps
    The pages     classifier_page, ranking_page, pages (what they share), templates/
    Their parts   showing, influence, contradictions, methods

`advice` and what it imports are light, since the judging server loads them.
"""
