# What is wrong with the picture. All but `quality` and a fault are held steady across frames.
std_msgs/Header header  # The frame's own.
string corruption       # "clean", a kind of damage, a fault such as "black", or your own condition.
string group            # It and the corruptions that share its set, joined by "+".
float32 confidence      # The group's share in the frame.
string norm_set         # The heaviest set in use: a group, "generic" or "clean".
float32 quality         # The chance that this frame gets the answer that a clean one would.
