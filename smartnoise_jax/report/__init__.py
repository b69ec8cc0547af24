"""Tables, figures and the HTML page, made from a saved run."""
