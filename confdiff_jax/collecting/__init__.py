"""Every way of getting answers: from a web page, from sheets, or from a language model.

    showing/   what any judge is shown
    sheets/    spreadsheets for judges to fill in, for `confdiff sample`
    asking/    a language model's answers, for `confdiff ask`

None of those loads a server library. The other modules are the server of `confdiff collect`:

    The folder       opening, collection (what is asked), backups
    The items        items (their file), matching (which is which), inventory, tomatoes (the demo's)
    The database     database, tasks (the answers), links, crowd, assessments, reading, exports
    A judge's page   join_routes, judge_routes, assigning, wording, markdown, recordings (untagged)
    The organiser's  organiser_routes, overview
    In the back      background (when), worker (in which process), jobs (what)
    The server       app, site, server

The organiser is whoever runs `confdiff collect`. A task is one question put to one judge. An item
keeps its number for good, while its row is wherever its file has it today.
Only `jobs` fits models, and only a worker process imports it, so the server stays small and quick.
"""
