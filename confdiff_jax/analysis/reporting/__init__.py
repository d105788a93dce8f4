"""What may be said about a result, and the two reports that say it. It fits nothing.

    One voice     advice, from a fit's findings and the user's circumstances; verdicts, words
    The pages     classifier_page, ranking_page, pages (what they share), templates/
    Their parts   showing, model_judges, methods
    Other forms   ranking_output: a table, a terminal's lines, JSON

`advice` and what it imports are light, since the judging server loads them.
"""
