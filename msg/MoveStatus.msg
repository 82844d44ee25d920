# The planner's answer to each Move message, and its report when a move ends.
string MOVING="moving"
string ARRIVED="arrived"
string BLOCKED="blocked"  # This viewpoint cannot be reached; another may be.
string STOPPED="stopped"  # Cancelled, or stopped for safety.
string ADVISED="advised"  # No motion output is chosen, so nothing moved.

std_msgs/Header header
string id
string state
string reason
