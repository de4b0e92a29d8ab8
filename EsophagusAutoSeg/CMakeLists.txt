slicerMacroBuildScriptedModule(
  NAME EsophagusAutoSeg
  SCRIPTS
    EsophagusAutoSeg.py
    EsophagusAutoSegLib/Logic.py
    EsophagusAutoSegLib/ModelOptions.py
    EsophagusAutoSegLib/Widget.py
    EsophagusAutoSegLib/__init__.py
  RESOURCES
    Resources/Icons/EsophagusAutoSeg.png
    Resources/Icons/EsophagusChestCT.png
  WITH_GENERIC_TESTS
  )

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT EsophagusAutoSeg.py)
endif()
