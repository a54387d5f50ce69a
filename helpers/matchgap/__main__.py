from matchgap.cli import main

raise SystemExit(main())
