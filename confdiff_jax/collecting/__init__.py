"""The judging server: its pages, its store, and who gets which pair.

    The folder       collection (what is asked), items, store (the answers), reading, exports
    A judge's page   judge_routes, assigning, showing, wording
    The organiser's  organiser_routes, overview, advice, chart
    Refits           background (when), worker (in which process), jobs (what)
    The server       app, server

Only `jobs` fits anything, and only a worker's process imports it, so the server stays light.
"""
