# What one whole frame shows, and from where.
std_msgs/Header header              # The frame's own.
float32[] embedding                 # A unit vector.
float32 rotation_from_best_deg      # A rough estimate, with no direction; it levels off.
builtin_interfaces/Time best_stamp  # Of the frame of lowest energy since the last goal began.
