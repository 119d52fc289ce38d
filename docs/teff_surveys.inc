.. Written by tools/build_teff_model.py for model bundled 743c94543359.

The flag
~~~~~~~~

The published models need all 27 columns, so they have fewer stars, or no line.

.. csv-table::
   :header-rows: 1

   sample,model,threshold,stars,auc,calibration,precision,recall,f1,median,p90
   APOGEE_DR12,this model,125,312,0.889,0.116,0.822,0.702,0.757,-2,162
   APOGEE_DR12,this model,250,312,0.948,0.111,0.896,0.967,0.930,-19,261
   APOGEE_DR12,all good,125,312,,,0.484,1.000,0.652,32,381
   APOGEE_DR12,all good,250,312,,,0.769,1.000,0.870,32,381
   APOGEE_DR17,this model,125,618,0.774,0.084,0.869,0.449,0.592,7,131
   APOGEE_DR17,this model,250,618,0.876,0.048,0.951,0.853,0.899,-21,206
   APOGEE_DR17,published,125,550,0.705,0.147,0.715,0.872,0.786,-38,185
   APOGEE_DR17,published,250,550,0.849,0.034,0.927,0.965,0.946,-34,223
   APOGEE_DR17,all good,125,618,,,0.623,1.000,0.768,-29,262
   APOGEE_DR17,all good,250,618,,,0.880,1.000,0.936,-29,262
   Bensby2014,this model,125,238,0.554,0.152,0.646,0.217,0.325,77,171
   Bensby2014,this model,250,238,0.820,0.028,0.943,0.991,0.967,-71,213
   Bensby2014,all good,125,238,,,0.601,1.000,0.751,-66,233
   Bensby2014,all good,250,238,,,0.920,1.000,0.958,-66,233
   CKS,this model,125,284,0.731,0.094,0.671,0.417,0.514,4,200
   CKS,this model,250,284,0.777,0.028,0.929,0.922,0.925,-79,230
   CKS,all good,125,284,,,0.465,1.000,0.635,-94,250
   CKS,all good,250,284,,,0.898,1.000,0.946,-94,250
   GALAH_DR3,this model,125,127,0.602,0.198,0.632,0.156,0.250,98,183
   GALAH_DR3,this model,250,127,0.819,0.122,0.968,0.796,0.874,-26,180
   GALAH_DR3,published,125,76,0.626,0.123,0.676,0.960,0.793,-72,181
   GALAH_DR3,published,250,76,0.837,0.042,0.958,0.958,0.958,-72,181
   GALAH_DR3,all good,125,127,,,0.606,1.000,0.755,-40,276
   GALAH_DR3,all good,250,127,,,0.890,1.000,0.942,-40,276
   Gaia-ESO_iDR4,this model,125,396,0.848,0.086,0.827,0.321,0.462,-12,138
   Gaia-ESO_iDR4,this model,250,396,0.895,0.058,0.930,0.730,0.818,-24,211
   Gaia-ESO_iDR4,published,125,388,0.761,0.155,0.716,0.709,0.712,-3,189
   Gaia-ESO_iDR4,published,250,388,0.888,0.100,0.939,0.810,0.870,-12,208
   Gaia-ESO_iDR4,all good,125,396,,,0.528,1.000,0.691,-35,455
   Gaia-ESO_iDR4,all good,250,396,,,0.785,1.000,0.880,-35,455
   HARPS-GTO,this model,125,785,0.766,0.074,0.922,0.327,0.482,-3,102
   HARPS-GTO,this model,250,785,0.919,0.015,0.972,0.999,0.985,-72,186
   HARPS-GTO,all good,125,785,,,0.690,1.000,0.817,-72,188
   HARPS-GTO,all good,250,785,,,0.969,1.000,0.984,-72,188
   Hypatia_PASTEL,this model,125,2289,0.724,0.100,0.875,0.324,0.473,14,138
   Hypatia_PASTEL,this model,250,2289,0.919,0.028,0.976,0.986,0.981,-67,173
   Hypatia_PASTEL,all good,125,2289,,,0.699,1.000,0.823,-61,203
   Hypatia_PASTEL,all good,250,2289,,,0.934,1.000,0.966,-61,203
   LAMOST_LRS,this model,125,590,0.783,0.059,0.727,0.378,0.497,-52,183
   LAMOST_LRS,this model,250,590,0.856,0.036,0.923,0.767,0.838,-94,233
   LAMOST_LRS,published,125,564,0.562,0.070,0.477,0.619,0.539,-96,259
   LAMOST_LRS,published,250,564,0.680,0.167,0.810,0.795,0.803,-108,328
   LAMOST_LRS,all good,125,590,,,0.431,1.000,0.602,-92,400
   LAMOST_LRS,all good,250,590,,,0.769,1.000,0.870,-92,400
   LAMOST_MRS,this model,125,237,0.786,0.079,0.733,0.111,0.193,-16,211
   LAMOST_MRS,this model,250,237,0.820,0.076,0.917,0.638,0.753,-89,215
   LAMOST_MRS,published,125,232,0.573,0.085,0.482,0.568,0.522,-124,253
   LAMOST_MRS,published,250,232,0.639,0.174,0.758,0.847,0.800,-148,388
   LAMOST_MRS,all good,125,237,,,0.418,1.000,0.589,-125,416
   LAMOST_MRS,all good,250,237,,,0.734,1.000,0.847,-125,416
   PASTEL,this model,125,33,0.844,0.170,0.857,0.400,0.545,65,128
   PASTEL,this model,250,33,0.864,0.113,0.909,0.588,0.714,41,171
   PASTEL,all good,125,33,,,0.455,1.000,0.625,-64,1951
   PASTEL,all good,250,33,,,0.515,1.000,0.680,-64,1951
   SWEET-Cat,this model,125,290,0.763,0.100,0.806,0.414,0.547,-29,195
   SWEET-Cat,this model,250,290,0.771,0.070,0.906,0.964,0.934,-101,249
   SWEET-Cat,all good,125,290,,,0.483,1.000,0.651,-102,271
   SWEET-Cat,all good,250,290,,,0.866,1.000,0.928,-102,271
   SpecMatch-Emp_lib,this model,125,121,0.758,0.145,0.871,0.329,0.478,-0,126
   SpecMatch-Emp_lib,this model,250,121,0.952,0.054,0.970,0.907,0.937,-52,182
   SpecMatch-Emp_lib,all good,125,121,,,0.678,1.000,0.808,-66,264
   SpecMatch-Emp_lib,all good,250,121,,,0.884,1.000,0.939,-66,264

The corrected temperature
~~~~~~~~~~~~~~~~~~~~~~~~~

.. csv-table::
   :header-rows: 1

   sample,model,stars,in domain,error ratio,coverage,"ratio, on scale","coverage, on scale"
   APOGEE_DR12,this model,312,1.000,0.324,0.622,0.329,0.638
   APOGEE_DR17,this model,618,0.968,0.649,0.773,0.649,0.773
   Bensby2014,this model,238,1.000,0.719,0.492,0.572,0.538
   CKS,this model,284,0.993,0.429,0.761,0.398,0.778
   GALAH_DR3,this model,127,0.992,0.710,0.669,0.710,0.669
   Gaia-ESO_iDR4,this model,396,0.856,0.602,0.725,0.587,0.750
   HARPS-GTO,this model,785,1.000,0.436,0.712,0.351,0.726
   Hypatia_PASTEL,this model,2289,0.997,0.377,0.780,0.310,0.792
   LAMOST_LRS,this model,590,0.963,0.569,0.710,0.606,0.776
   LAMOST_MRS,this model,237,0.992,0.650,0.730,0.960,0.624
   PASTEL,this model,33,0.818,0.513,0.606,0.491,0.606
   SWEET-Cat,this model,290,0.993,0.351,0.655,0.419,0.659
   SpecMatch-Emp_lib,this model,121,0.983,0.525,0.686,0.435,0.702

Survey offsets
~~~~~~~~~~~~~~

.. csv-table::
   :header-rows: 1

   survey,stars,offset (K)
   APOGEE_DR12,312,+8
   APOGEE_DR17,618,+0
   Bensby2014,238,-24
   CKS,284,-19
   GALAH_DR3,127,-48
   Gaia-ESO_iDR4,396,+6
   HARPS-GTO,785,-21
   Hypatia_PASTEL,2289,-18
   LAMOST_LRS,590,+57
   LAMOST_MRS,237,+116
   SWEET-Cat,290,+27
   SpecMatch-Emp_lib,121,-20

The allowance for a new population
~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~

The move is the change in ``teff_corrected`` when the star's survey is held out.

.. csv-table::
   :header-rows: 1

   expected E(BP-RP),stars,median move (K),68% move (K),allowance (K),coverage,"coverage, survey held out"
   0-0.02,3438,12,19,0,0.719,0.670
   0.02-0.05,1078,19,31,12,0.698,0.571
   0.05-0.1,1248,28,46,34,0.720,0.655
   0.1-0.2,552,39,102,60,0.752,0.560
   0.2-1,197,89,181,157,0.827,0.756
