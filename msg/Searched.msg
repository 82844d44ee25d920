# How much of the floors, table tops and shelves a find has seen closely enough.
float32 share    # Of all that it knows of, from 0 to 1.
float32 area_m2
Gap[] unreached  # The largest of the other parts.
