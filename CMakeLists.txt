cmake_minimum_required(VERSION 3.21)
project(focal_ros)

option(FOR_WHEEL "setup.py is building, and packs the Python sources itself" OFF)

include(cmake/interfaces.cmake)
file(GLOB interfaces RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS msg/*.msg srv/*.srv action/*.action)
rosidl_generate_interfaces(${PROJECT_NAME} ${interfaces} DEPENDENCIES builtin_interfaces geometry_msgs std_msgs)

# find_package would also find ROS 1's, which Debian puts in /usr.
ament_index_has_resource(has_tf2_msgs packages tf2_msgs)
if(FOR_WHEEL OR NOT has_tf2_msgs)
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
    CMAKE_ARGS -DCMAKE_INSTALL_PREFIX=<INSTALL_DIR>/staged -DCMAKE_PREFIX_PATH=${prefixes}
      -DCMAKE_MAKE_PROGRAM=${CMAKE_MAKE_PROGRAM} -DCMAKE_BUILD_TYPE=${CMAKE_BUILD_TYPE}
      -DPython3_EXECUTABLE=${Python3_EXECUTABLE})
  ExternalProject_Get_Property(generated_${name} INSTALL_DIR)
  install(DIRECTORY ${INSTALL_DIR}/staged/ DESTINATION . USE_SOURCE_PERMISSIONS)
endforeach()

# Nodes start with the Python that built them, so a virtual environment needs no activating.
function(install_program folder name module)
  configure_file(cmake/run.sh.in ${folder}/${name} @ONLY)
  install(PROGRAMS ${CMAKE_CURRENT_BINARY_DIR}/${folder}/${name} DESTINATION ${folder})
endfunction()
if(FOR_WHEEL)
  set(NODE_PYTHON [[$(dirname "$0")/../../bin/python3]])
else()
  set(NODE_PYTHON ${Python3_EXECUTABLE})
  # ament_python_install_package would collide with the generated package of the same name.
  install(DIRECTORY focal_ros/ DESTINATION ${PYTHON_INSTALL_DIR}/focal_ros PATTERN __pycache__ EXCLUDE)
  install(DIRECTORY config launch DESTINATION share/focal_ros PATTERN __pycache__ EXCLUDE)
  install_program(bin focal focal_ros)
endif()
foreach(node camera focal frost planner player sim slots viewer)
  install_program(lib/focal_ros ${node} "focal_ros.nodes ${node}")
endforeach()
install_program(lib/focal_ros resolve_launch focal_ros.nodes.startup.resolve_launch)

ament_export_dependencies(rosidl_default_runtime)
ament_package()
