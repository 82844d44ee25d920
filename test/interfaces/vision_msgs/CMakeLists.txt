cmake_minimum_required(VERSION 3.21)
project(vision_msgs)

include(../../../cmake/interfaces.cmake)
file(GLOB interfaces RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} msg/*.msg)
rosidl_generate_interfaces(${PROJECT_NAME} ${interfaces} DEPENDENCIES geometry_msgs std_msgs)
ament_package()
