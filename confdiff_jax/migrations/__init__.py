"""Everything that knows what earlier releases stored.

An old pickle becomes the record and arrays that its release would have saved, and an old record is
upgraded one version at a time. Nothing here imports the classes of a fitted model, so those can
move, change or go.
"""
