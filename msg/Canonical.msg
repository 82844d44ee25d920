# The transform that repaired one frame.
std_msgs/Header header  # The frame's own.
string[] names          # Such as "rotation_deg", the counter-clockwise turn that was applied.
float32[] values
float64[6] to_original  # Row by row, the 2x3 matrix that takes a repaired pixel to the original's.
bool changed            # False if the frame passed as it was.
float32 energy
uint32 evaluations      # Encoder passes spent on this frame.
