"""Uncertain inputs carried through a function, by drawing them."""
