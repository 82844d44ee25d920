# Asks the planner for a viewpoint. The move lasts only while this message is repeated.
std_msgs/Header header      # The frame of `eye` and `gaze`.
string id                   # New for each move. An id that has ended never starts again.
bool renewal                # False until the planner has answered, then true.
bool cancel
string goal_id              # Shared by the moves of one search; empty for a move on its own.
uint32 index                # How many moves of that search came before this one.
float32 reach_m             # On the first move: what the goal's region needs of the fence, or 0.
float32 frame_age_s         # Wall time since the sender's newest usable camera frame arrived.
string camera_frame         # The optical frame to aim.
geometry_msgs/Point eye     # Where the camera should be; its height is the robot's own.
geometry_msgs/Point gaze    # A point for the camera to face.
