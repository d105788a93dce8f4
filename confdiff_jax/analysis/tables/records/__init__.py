"""The third step: a layout, or a table of items or of labels, becomes checked records."""
