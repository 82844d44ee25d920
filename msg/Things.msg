# The objects of one frame, or of an inventory.
std_msgs/Header header  # The frame of the positions.
Thing[] things
