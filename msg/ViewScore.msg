# How recognisable one whole frame is to CLIP.
std_msgs/Header header   # The frame's own.
float32 energy           # FoCal's energy; lower is more recognisable.
string[] labels          # The best-matching prompts, best first.
float32[] probabilities  # Of those labels, among the prompts.
string norm_set          # The FROST set that the encoder used.
float32 quality          # 1 for a clean frame, less for a degraded one.
