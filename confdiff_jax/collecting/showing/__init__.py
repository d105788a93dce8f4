"""What a judge is shown, whether the judge is a person or a model.

pairing      whether the items are systems' outputs, and which column has their prompts
visible      which columns, and the groups within which items are paired
blinding     which of them are the item itself, and which would sway a judge
display      any item's cells, formatted
"""
