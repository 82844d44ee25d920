cmake_minimum_required(VERSION 3.21)
project(nav2_msgs)

set(MORE_PACKAGES nav_msgs)
include(../../../cmake/interfaces.cmake)
rosidl_generate_interfaces(${PROJECT_NAME} action/ComputePathToPose.action action/FollowPath.action
  DEPENDENCIES geometry_msgs nav_msgs)
ament_package()
