@echo off
rem Runs on Windows in place of guard.sh, which says how a hook works.
rem A real hook would parse the event, with Python or PowerShell.
"%SystemRoot%\System32\findstr.exe" /r /c:"kind.:.shell.*git push -f" /c:"kind.:.shell.*git push --force[^-]" >nul
if errorlevel 1 exit /b 0
>&2 echo Force pushes are not allowed here. Use --force-with-lease.
exit /b 2
