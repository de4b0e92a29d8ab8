slicerMacroBuildScriptedModule(
  NAME EsophagusQC
  SCRIPTS
    EsophagusQC.py
    EsophagusQCLib/CohortLogic.py
    EsophagusQCLib/CohortPanel.py
    EsophagusQCLib/Logic.py
    EsophagusQCLib/MapLayout.py
    EsophagusQCLib/MapVolumes.py
    EsophagusQCLib/Widget.py
    EsophagusQCLib/__init__.py
  RESOURCES
    Resources/Icons/EsophagusQC.png
  WITH_GENERIC_TESTS
  )

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT EsophagusQC.py)
endif()
