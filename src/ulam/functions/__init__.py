"""The user's function: parsed or traced into a graph, differentiated, and compiled."""
