"""The parts of desktop Slicer that slicer-core lacks, on real Qt and as strict as PythonQt."""
