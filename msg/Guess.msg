# A label that a thing may have.
string label
float32 confidence  # The chance that it is the right one.
