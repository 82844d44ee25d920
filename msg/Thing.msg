# One object.
uint16 id                     # Its value in the mask, from 1.
string label                  # Empty if no camera shows it.
float32 confidence
geometry_msgs/Point position  # The middle of what is seen of it; NaN if that was not measured.
float32 radius_m
float32[4] box                # Left, top, right and bottom edges in pixels; zeros if it has none.
