"""Tables that users type or save from a spreadsheet."""
