cmake_minimum_required(VERSION 3.21)
project(focal_ros)

option(FOR_WHEEL "setup.py is building, and packs the Python sources itself" OFF)

include(cmake/interfaces.cmake)
file(GLOB interfaces RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS msg/*.msg srv/*.srv action/*.action)
rosidl_generate_interfaces(${PROJECT_NAME} ${interfaces} DEPENDENCIES builtin_interfaces geometry_msgs std_msgs)

find_package(tf2_msgs QUIET)
if(FOR_WHEEL OR NOT tf2_msgs_FOUND)
  set(generated cmake/tf2_msgs)
endif()
if(FOR_WHEEL AND DEFINED ENV{FOCAL_TEST_INTERFACES})
  list(APPEND generated test/interfaces/nav2_msgs test/interfaces/vision_msgs)
endif()
include(ExternalProject)
string(REPLACE ";" "|" prefixes "${CMAKE_PREFIX_PATH}")
foreach(folder ${generated})
  get_filename_component(name ${folder} NAME)
  ExternalProject_Add(generated_${name}
    SOURCE_DIR ${CMAKE_CURRENT_SOURCE_DIR}/${folder}
    LIST_SEPARATOR |
    CMAKE_ARGS -Wno-dev -DCMAKE_INSTALL_PREFIX=<INSTALL_DIR>/staged -DCMAKE_PREFIX_PATH=${prefixes}
      -DCMAKE_MAKE_PROGRAM=${CMAKE_MAKE_PROGRAM} -DCMAKE_BUILD_TYPE=${CMAKE_BUILD_TYPE}
      -DPython3_EXECUTABLE=${Python3_EXECUTABLE})
  ExternalProject_Get_Property(generated_${name} INSTALL_DIR)
  install(DIRECTORY ${INSTALL_DIR}/staged/ DESTINATION . USE_SOURCE_PERMISSIONS)
endforeach()

# Nodes start with the Python that built them, so a virtual environment needs no activating.
if(FOR_WHEEL)
  set(NODE_PYTHON [[$(dirname "$0")/../../bin/python3]])
else()
  set(NODE_PYTHON ${Python3_EXECUTABLE})
  # ament_python_install_package would collide with the generated package of the same name.
  install(DIRECTORY focal_ros/ DESTINATION ${PYTHON_INSTALL_DIR}/focal_ros PATTERN __pycache__ EXCLUDE)
  install(DIRECTORY config launch DESTINATION share/focal_ros PATTERN __pycache__ EXCLUDE)
  set(module focal_ros)
  configure_file(cmake/run.sh.in bin/focal @ONLY)
  install(PROGRAMS ${CMAKE_CURRENT_BINARY_DIR}/bin/focal DESTINATION bin)
endif()
foreach(node camera focal frost planner player sim slots viewer)
  set(module "focal_ros.nodes ${node}")
  configure_file(cmake/run.sh.in nodes/${node} @ONLY)
  install(PROGRAMS ${CMAKE_CURRENT_BINARY_DIR}/nodes/${node} DESTINATION lib/focal_ros)
endforeach()

ament_export_dependencies(rosidl_default_runtime)
ament_package()
