gridgemm_layer(plan
  SOURCES borrowing.cpp bound.cpp capacity.cpp choices.cpp cost.cpp division.cpp grids.cpp limits.cpp machine.cpp plan.cpp
    planner.cpp schedule.cpp score.cpp search.cpp sizes.cpp slabs.cpp split.cpp triangle.cpp
  USES gridgemm_layout)
