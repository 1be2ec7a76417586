-- One row per pod request, with how many copies of it fit on the whole fleet.
select pod_request, sum(copies) as copies from fit_verdicts group by pod_request
