# What is wrong with the picture. All but `quality` are held steady across frames.
std_msgs/Header header  # The frame's own.
string corruption       # "clean", an ImageNet-C name, or a condition of your codebook.
string group            # It and the corruptions that look the same, joined by "+".
float32 confidence      # The probability of the group.
string norm_set         # The set in use: a group, "generic" or "clean".
float32 quality         # The chance that this frame gets the answer that a clean one would.
