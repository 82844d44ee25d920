cmake_minimum_required(VERSION 3.21)
project(vision_msgs)

include(../../../cmake/interfaces.cmake)
rosidl_generate_interfaces(${PROJECT_NAME} msg/Classification.msg msg/ObjectHypothesis.msg
  DEPENDENCIES std_msgs)
ament_package()
