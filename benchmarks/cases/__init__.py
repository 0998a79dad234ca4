"""Each case measures one thing at a given size, and prints it beside its target."""
