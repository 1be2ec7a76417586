-- A file gives each shape a row per check, with a null finding where the check passes.
shape int not null,
finding struct(code varchar, severity varchar, message varchar)
