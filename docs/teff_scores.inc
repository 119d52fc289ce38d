.. Written by tools/build_teff_model.py for model bundled 520f613ed201.

Stars with all 27 columns
~~~~~~~~~~~~~~~~~~~~~~~~~

.. csv-table::
   :header-rows: 1

   model,threshold,stars,auc,calibration,precision,recall,f1,median,p90
   this model,125,1829,0.816,0.040,0.837,0.461,0.595,-16,147
   this model,250,1829,0.894,0.027,0.938,0.852,0.893,-51,213
   survey held out,125,1829,0.730,0.091,0.762,0.330,0.461,-39,175
   survey held out,250,1829,0.842,0.060,0.916,0.789,0.848,-61,237
   atmosphere columns,125,1829,0.801,0.027,0.868,0.201,0.327,-35,136
   atmosphere columns,250,1829,0.889,0.032,0.940,0.808,0.869,-56,211
   sky columns,125,1829,0.782,0.026,0.813,0.409,0.545,-38,152
   sky columns,250,1829,0.868,0.031,0.909,0.898,0.904,-62,242
   core columns,125,1829,0.662,0.135,0.653,0.068,0.122,-29,208
   core columns,250,1829,0.702,0.121,0.863,0.719,0.784,-47,289
   no parallax,125,1829,0.750,0.109,0.775,0.273,0.404,-31,167
   no parallax,250,1829,0.842,0.103,0.938,0.634,0.757,-56,214
   published,125,1829,0.666,0.081,0.619,0.745,0.676,-56,221
   published,250,1829,0.766,0.083,0.872,0.869,0.870,-66,270
   all good,125,1829,,,0.518,1.000,0.683,-62,369
   all good,250,1829,,,0.808,1.000,0.894,-62,369

By kind of star
~~~~~~~~~~~~~~~

.. csv-table::
   :header-rows: 1

   sample,model,threshold,stars,auc,calibration,precision,recall,f1,median,p90
   all,this model,125,8689,0.779,0.028,0.845,0.363,0.508,-30,147
   all,this model,250,8689,0.888,0.008,0.943,0.935,0.939,-65,210
   all,all good,125,8689,,,0.580,1.000,0.734,-62,309
   all,all good,250,8689,,,0.858,1.000,0.924,-62,309
   no weak references,this model,125,5370,0.777,0.018,0.822,0.381,0.521,-26,162
   no weak references,this model,250,5370,0.878,0.009,0.934,0.910,0.922,-63,220
   no weak references,all good,125,5370,,,0.543,1.000,0.704,-63,317
   no weak references,all good,250,5370,,,0.844,1.000,0.915,-63,317
   giants,this model,125,1307,0.918,0.037,0.904,0.688,0.781,-12,125
   giants,this model,250,1307,0.972,0.020,0.959,0.949,0.954,4,202
   giants,all good,125,1307,,,0.542,1.000,0.703,49,440
   giants,all good,250,1307,,,0.797,1.000,0.887,49,440
   bright (G < 9),this model,125,5434,0.754,0.029,0.862,0.325,0.472,-37,142
   bright (G < 9),this model,250,5434,0.879,0.006,0.951,0.977,0.964,-74,204
   bright (G < 9),all good,125,5434,,,0.620,1.000,0.765,-68,259
   bright (G < 9),all good,250,5434,,,0.894,1.000,0.944,-68,259
   atypical,this model,125,167,0.817,0.118,0.667,0.122,0.207,-8,218
   atypical,this model,250,167,0.878,0.087,0.839,0.644,0.729,-98,376
   atypical,all good,125,167,,,0.293,1.000,0.454,-35,5008
   atypical,all good,250,167,,,0.437,1.000,0.608,-35,5008
   "atypical, not weak",this model,125,101,0.746,0.167,0.625,0.116,0.196,-14,234
   "atypical, not weak",this model,250,101,0.857,0.100,0.868,0.730,0.793,-95,275
   "atypical, not weak",all good,125,101,,,0.426,1.000,0.597,-72,778
   "atypical, not weak",all good,250,101,,,0.624,1.000,0.768,-72,778
   above 7500 K,this model,125,208,0.688,0.040,,0.000,0.000,,
   above 7500 K,this model,250,208,0.700,0.081,0.500,0.044,0.082,-516,1103
   above 7500 K,all good,125,208,,,0.101,1.000,0.183,170,5111
   above 7500 K,all good,250,208,,,0.216,1.000,0.356,170,5111
   metal-poor (JINAbase),this model,125,89,0.820,0.104,0.562,0.290,0.383,69,322
   metal-poor (JINAbase),this model,250,89,0.897,0.135,0.768,0.935,0.843,109,363
   metal-poor (JINAbase),all good,125,89,,,0.348,1.000,0.517,229,1083
   metal-poor (JINAbase),all good,250,89,,,0.517,1.000,0.681,229,1083

The corrected temperature
~~~~~~~~~~~~~~~~~~~~~~~~~

.. csv-table::
   :header-rows: 1

   sample,model,stars,miss,error_ratio,coverage,outliers
   all 27 columns,this model,1829,69,0.575,0.798,0.030
   all 27 columns,survey held out,1829,96,0.800,0.667,0.058
   all 27 columns,atmosphere columns,1829,71,0.595,0.808,0.027
   all 27 columns,sky columns,1829,75,0.631,0.789,0.028
   all 27 columns,core columns,1829,115,0.962,0.783,0.028
   all 27 columns,no parallax,1829,90,0.756,0.815,0.022
   all,this model,8689,52,0.493,0.788,0.044
   all,survey held out,8689,59,0.554,0.746,0.056
   no weak references,this model,5370,60,0.530,0.769,0.039
   no weak references,survey held out,5370,70,0.618,0.707,0.057
   giants,this model,1307,40,0.356,0.806,0.034
   giants,survey held out,1307,43,0.388,0.800,0.035
   bright (G < 9),this model,5434,45,0.444,0.803,0.042
   bright (G < 9),survey held out,5434,48,0.473,0.788,0.048
   atypical,this model,167,247,0.731,0.647,0.168
   atypical,survey held out,167,280,0.830,0.635,0.192
   "atypical, not weak",this model,101,129,0.851,0.673,0.099
   "atypical, not weak",survey held out,101,126,0.831,0.653,0.119
   above 7500 K,this model,208,913,1.007,0.615,0.212
   above 7500 K,survey held out,208,1040,1.147,0.577,0.269
   metal-poor (JINAbase),this model,89,138,0.573,0.596,0.146
   metal-poor (JINAbase),survey held out,89,146,0.606,0.528,0.180

The thermometer alone
~~~~~~~~~~~~~~~~~~~~~

These come from a thermometer trained without a fifth of the sky. The APOGEE stars lie there, and
their parallaxes are simulated. The other two samples have real parallaxes.

.. csv-table::
   :header-rows: 1

   sample,stars,offset,miss,coverage,"miss, no parallax","coverage, no parallax"
   "APOGEE, column A_V 0 to 0.3",2370,+10,54,0.72,69,0.72
   "APOGEE, column A_V 0.3 to 1",1492,+15,73,0.67,84,0.77
   "APOGEE, column A_V 1 to 3",2477,+9,112,0.69,146,0.71
   "APOGEE, column A_V 3 to 40",1744,+6,126,0.70,167,0.70
   "APOGEE, log g -1 to 1.5",1886,-0,50,0.71,77,0.74
   "APOGEE, log g 1.5 to 2.5",2013,+21,78,0.69,94,0.76
   "APOGEE, log g 2.5 to 3.5",1654,+25,97,0.70,117,0.73
   "APOGEE, log g 3.5 to 6",2530,+11,135,0.68,147,0.68
   "APOGEE, [Fe/H] -3 to -1",1024,-30,75,0.65,85,0.77
   "APOGEE, [Fe/H] -1 to -0.5",1403,+25,69,0.67,90,0.74
   "APOGEE, [Fe/H] -0.5 to 0",3653,+9,92,0.69,117,0.70
   "APOGEE, [Fe/H] 0 to 1",2003,+25,91,0.75,113,0.73
   the flag's references,5304,-29,77,0.73,,
   Kepler giants,2710,+69,71,0.62,,

Ordinary tables
~~~~~~~~~~~~~~~

.. csv-table::
   :header-rows: 1

   rows with a temperature,number,verdict,basis is catalogue,accepted,median error
   a random DR3 sample,323,100%,15%,9%,268
   queries with few columns,19108,100%,66%,50%,167
   open clusters,49801,100%,88%,43%,203
   peculiar objects,2179,100%,33%,10%,538
