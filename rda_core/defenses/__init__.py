"""The stages that defend a model."""
