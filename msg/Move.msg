# Asks the planner for a viewpoint. The move lasts only while this message is repeated.
std_msgs/Header header      # The frame of `eye` and `gaze`.
string id                   # New for each move. An id that has ended never starts again.
bool renewal                # False in the first message, true in the repeats.
bool cancel
string camera_frame         # The optical frame to aim.
geometry_msgs/Point eye     # Where the camera should be; its height is the robot's own.
geometry_msgs/Point gaze    # A point for the camera to face.
