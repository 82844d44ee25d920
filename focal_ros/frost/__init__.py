"""FROST: name the corruption from the spectrum, then swap the normalisation set."""
