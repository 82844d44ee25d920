"""The live page, where one asks the simulated robot things."""
