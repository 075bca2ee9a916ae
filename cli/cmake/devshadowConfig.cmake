# find_package(devshadow), then for each target with GPU code or that uses devshadow.h:
#
#   devshadow_instrument(<target>
#     [PASSES <plugin file or target>...]
#     [OPTIONS <key=value>...]
#     [COVERAGE | PROFILE_GENERATE]
#     [SANITIZE [<check>...]]
#     [NVCC_COMPAT])
#
# The target's compiles then go through `devshadow cc`, in front of any launcher
# that it already has, such as ccache.

if(CMAKE_VERSION VERSION_LESS 3.21)
  message(FATAL_ERROR "devshadow needs CMake 3.21 or later")
endif()

get_filename_component(_devshadow_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
set_property(GLOBAL PROPERTY DEVSHADOW_PREFIX "${_devshadow_prefix}")

function(devshadow_instrument target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "COVERAGE;PROFILE_GENERATE;NVCC_COMPAT" "" "PASSES;OPTIONS;SANITIZE")
  if(arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "devshadow_instrument: unknown arguments: ${arg_UNPARSED_ARGUMENTS}")
  endif()
  get_property(prefix GLOBAL PROPERTY DEVSHADOW_PREFIX)
  set(command "${prefix}/bin/devshadow")

  set(settings ${arg_OPTIONS})
  list(TRANSFORM settings PREPEND "--")
  if(arg_COVERAGE)
    list(APPEND settings --coverage)
  endif()
  if(arg_PROFILE_GENERATE)
    list(APPEND settings --profile-generate)
  endif()
  if(arg_SANITIZE)
    list(JOIN arg_SANITIZE "," checks)
    list(APPEND settings --sanitize=${checks})
  elseif("SANITIZE" IN_LIST arg_KEYWORDS_MISSING_VALUES)
    list(APPEND settings --sanitize)
  endif()
  if(arg_NVCC_COMPAT)
    list(APPEND settings --nvcc-compat)
  endif()

  foreach(language C CXX CUDA HIP)
    get_property(launcher TARGET ${target} PROPERTY ${language}_COMPILER_LAUNCHER)
    set_property(TARGET ${target} PROPERTY ${language}_COMPILER_LAUNCHER "${command}" cc ${settings} ${launcher})
  endforeach()
  # Make does not notice a change of launcher, but does notice a change of flags.
  string(MD5 digest "${command};${settings}")
  target_compile_definitions(${target} PRIVATE DEVSHADOW_SETTINGS_${digest})
  target_include_directories(${target} SYSTEM PRIVATE "${prefix}/include")

  foreach(pass IN LISTS arg_PASSES)
    if(TARGET ${pass})
      add_dependencies(${target} ${pass})
      set(pass "$<TARGET_FILE:${pass}>")
    endif()
    target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CUDA,HIP>:-fpass-plugin=${pass}>")
  endforeach()

  execute_process(COMMAND "${command}" flags --link ${settings}
    OUTPUT_VARIABLE link_flags OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  get_property(type TARGET ${target} PROPERTY TYPE)
  if(type MATCHES "STATIC_LIBRARY|OBJECT_LIBRARY")
    target_link_options(${target} INTERFACE "SHELL:${link_flags}")
  else()
    target_link_options(${target} PRIVATE "SHELL:${link_flags}")
    set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS "${prefix}/lib/libdevshadow_runtime.a")
  endif()
  if(type STREQUAL "SHARED_LIBRARY")
    # Its users may launch its kernels or reset the device, and may be built by any compiler.
    # They also bring UBSan's runtime, so that one serves the whole program.
    list(FILTER settings INCLUDE REGEX "^--sanitize(=|$)")
    execute_process(COMMAND "${command}" flags --link ${settings}
      OUTPUT_VARIABLE link_flags OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
    target_link_options(${target} INTERFACE "SHELL:${link_flags}")
  endif()
endfunction()
