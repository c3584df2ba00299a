"""`python run.py ...` is the same program as the installed `answercast ...`."""

from answercast.pipelines.cli import main

if __name__ == "__main__":
    main()
