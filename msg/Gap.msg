# A part that a find has not searched.
float32 x  # A point in it, in the world frame.
float32 y
float32 area_m2
