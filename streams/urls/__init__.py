"""URLs: their normal form, their keys, seeds and scope."""
