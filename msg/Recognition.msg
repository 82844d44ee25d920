# The adapted classifier's answer for one frame.
std_msgs/Header header  # The frame's own.
int32 class_index
string label
float32 probability
