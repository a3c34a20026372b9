paths:
  .github/workflows/gate.yml:
    ignore:
      # GitHub's contexts reference has these two, and actionlint 1.7 does not know them yet.
      - 'property "workflow_(sha|repository)" is not defined in object type \{check_run_id'
