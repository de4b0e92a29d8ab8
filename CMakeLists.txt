cmake_minimum_required(VERSION 3.20...3.28 FATAL_ERROR)

project(EsophagusSuite)

# A placeholder, here and in EsophagusSuite.json, until the project has a public address.
set(EXTENSION_HOMEPAGE "https://example.org/EsophagusSuite")
set(EXTENSION_CONTRIBUTORS "EsophagusSuite developers")
set(EXTENSION_DESCRIPTION "Segment, check, repair and export the esophagus on a planning CT. Research software, not a medical device.")
set(EXTENSION_ICONURL "${EXTENSION_HOMEPAGE}/raw/main/EsophagusSuite.png")
set(EXTENSION_SCREENSHOTURLS "${EXTENSION_HOMEPAGE}/raw/main/docs/images/overlay.png")
set(EXTENSION_DEPENDS "NA")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

# The library is installed beside the modules, which puts it on Slicer's path.
file(GLOB_RECURSE library_files RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS esophagus_suite/*)
list(FILTER library_files EXCLUDE REGEX "__pycache__")
set(library_scripts ${library_files})
list(FILTER library_scripts INCLUDE REGEX "\\.py$")
list(FILTER library_files EXCLUDE REGEX "\\.py$")
ctkMacroCompilePythonScript(
  TARGET_NAME EsophagusSuiteLibrary
  SCRIPTS "${library_scripts}"
  RESOURCES "${library_files}"
  DESTINATION_DIR ${CMAKE_BINARY_DIR}/${Slicer_QTSCRIPTEDMODULES_LIB_DIR}
  INSTALL_DIR ${Slicer_INSTALL_QTSCRIPTEDMODULES_LIB_DIR}
  NO_INSTALL_SUBDIR
  )

add_subdirectory(AnatomicalPriors)
add_subdirectory(EsophagusAutoSeg)
add_subdirectory(EsophagusQC)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
