# One remembered thing. Times are seconds since 1970, and NaN for what has not happened.
uint64 id
string label
float32 confidence                   # That its picture shows what was asked for.
geometry_msgs/PointStamped position  # In the world frame.
geometry_msgs/Vector3 size
geometry_msgs/Point eye              # Where the camera was for its picture.
float64 first_seen
float64 last_seen
float64 moved
float64 gone                         # When its place was found to be without it.
