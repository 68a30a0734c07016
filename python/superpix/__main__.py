from superpix._cli import run_program

run_program()
