slicerMacroBuildScriptedModule(
  NAME AnatomicalPriors
  SCRIPTS
    AnatomicalPriors.py
    AnatomicalPriorsLib/ChannelPreview.py
    AnatomicalPriorsLib/FairnessSection.py
    AnatomicalPriorsLib/Logic.py
    AnatomicalPriorsLib/PriorTable.py
    AnatomicalPriorsLib/Widget.py
    AnatomicalPriorsLib/__init__.py
  RESOURCES
    Resources/Icons/AnatomicalPriors.png
  WITH_GENERIC_TESTS
  )

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT AnatomicalPriors.py)
endif()
