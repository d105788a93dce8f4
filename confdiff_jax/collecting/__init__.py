"""The judging server: its pages, its store, and who gets which pair.

    The folder       opening, collection (what is asked), backups
    The items        items (their file), matching (which is which), inventory, purpose
    The database     database, tasks (the answers), links, crowd, assessments, reading, exports
    A judge's page   join_routes, judge_routes, assigning, wording, recordings (without tags)
    The organiser's  organiser_routes, overview, chart
    In the back      background (when), worker (in which process), jobs (what)
    The server       app, site, server

The organiser is whoever runs `confdiff collect`. A task is one question put to one judge. An item
keeps its number for good, while its row is wherever its file has it today.
Only `jobs` fits models, and only a worker process imports it, so the server stays small and quick.
"""
