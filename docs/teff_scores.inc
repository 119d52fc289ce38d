.. Written by tools/build_teff_model.py for model bundled fc7c6614d548.

Stars with all 27 columns
~~~~~~~~~~~~~~~~~~~~~~~~~

.. csv-table::
   :header-rows: 1

   model,threshold,stars,auc,calibration,precision,recall,f1,median,p90
   this model,125,1829,0.807,0.042,0.822,0.463,0.592,-17,155
   this model,250,1829,0.884,0.028,0.936,0.810,0.869,-51,215
   survey held out,125,1829,0.731,0.080,0.767,0.353,0.484,-34,174
   survey held out,250,1829,0.840,0.054,0.909,0.804,0.853,-63,242
   atmosphere columns,125,1829,0.797,0.027,0.841,0.273,0.412,-34,147
   atmosphere columns,250,1829,0.877,0.022,0.938,0.803,0.865,-57,212
   sky columns,125,1829,0.770,0.025,0.791,0.450,0.574,-44,162
   sky columns,250,1829,0.858,0.026,0.903,0.903,0.903,-63,248
   core columns,125,1829,0.653,0.125,0.728,0.088,0.156,-33,188
   core columns,250,1829,0.699,0.115,0.866,0.720,0.786,-50,286
   no parallax,125,1829,0.748,0.101,0.773,0.263,0.392,-29,167
   no parallax,250,1829,0.838,0.096,0.935,0.632,0.754,-56,219
   published,125,1829,0.666,0.081,0.619,0.745,0.676,-56,221
   published,250,1829,0.766,0.083,0.872,0.869,0.870,-66,270
   all good,125,1829,,,0.518,1.000,0.683,-62,369
   all good,250,1829,,,0.808,1.000,0.894,-62,369

By kind of star
~~~~~~~~~~~~~~~

.. csv-table::
   :header-rows: 1

   sample,model,threshold,stars,auc,calibration,precision,recall,f1,median,p90
   all,this model,125,8689,0.775,0.037,0.850,0.348,0.494,-28,146
   all,this model,250,8689,0.885,0.011,0.943,0.923,0.933,-65,210
   all,all good,125,8689,,,0.580,1.000,0.734,-62,309
   all,all good,250,8689,,,0.858,1.000,0.924,-62,309
   no weak references,this model,125,5370,0.777,0.023,0.829,0.378,0.519,-24,158
   no weak references,this model,250,5370,0.876,0.014,0.933,0.895,0.914,-63,220
   no weak references,all good,125,5370,,,0.543,1.000,0.704,-63,317
   no weak references,all good,250,5370,,,0.844,1.000,0.915,-63,317
   giants,this model,125,1307,0.918,0.038,0.918,0.661,0.768,-11,119
   giants,this model,250,1307,0.969,0.025,0.962,0.951,0.957,4,201
   giants,all good,125,1307,,,0.542,1.000,0.703,49,440
   giants,all good,250,1307,,,0.797,1.000,0.887,49,440
   bright (G < 9),this model,125,5434,0.748,0.042,0.876,0.304,0.451,-34,137
   bright (G < 9),this model,250,5434,0.874,0.010,0.950,0.973,0.961,-74,204
   bright (G < 9),all good,125,5434,,,0.620,1.000,0.765,-68,259
   bright (G < 9),all good,250,5434,,,0.894,1.000,0.944,-68,259
   masked by 0.1.0,this model,125,167,0.831,0.087,0.625,0.102,0.175,-23,234
   masked by 0.1.0,this model,250,167,0.888,0.077,0.845,0.671,0.748,-83,365
   masked by 0.1.0,all good,125,167,,,0.293,1.000,0.454,-35,5008
   masked by 0.1.0,all good,250,167,,,0.437,1.000,0.608,-35,5008
   "masked, not weak",this model,125,101,0.769,0.133,0.625,0.116,0.196,-23,234
   "masked, not weak",this model,250,101,0.863,0.093,0.873,0.762,0.814,-72,275
   "masked, not weak",all good,125,101,,,0.426,1.000,0.597,-72,778
   "masked, not weak",all good,250,101,,,0.624,1.000,0.768,-72,778
   above 7500 K,this model,125,208,0.687,0.036,,0.000,0.000,,
   above 7500 K,this model,250,208,0.703,0.078,0.200,0.022,0.040,-944,5611
   above 7500 K,all good,125,208,,,0.101,1.000,0.183,170,5111
   above 7500 K,all good,250,208,,,0.216,1.000,0.356,170,5111
   metal-poor (JINAbase),this model,125,89,0.837,0.074,0.545,0.194,0.286,59,299
   metal-poor (JINAbase),this model,250,89,0.898,0.113,0.774,0.891,0.828,106,344
   metal-poor (JINAbase),all good,125,89,,,0.348,1.000,0.517,229,1083
   metal-poor (JINAbase),all good,250,89,,,0.517,1.000,0.681,229,1083

The corrected temperature
~~~~~~~~~~~~~~~~~~~~~~~~~

.. csv-table::
   :header-rows: 1

   sample,model,stars,miss,error_ratio,coverage,outliers
   all 27 columns,this model,1829,72,0.604,0.774,0.033
   all 27 columns,survey held out,1829,98,0.822,0.683,0.060
   all 27 columns,atmosphere columns,1829,73,0.607,0.775,0.032
   all 27 columns,sky columns,1829,80,0.670,0.742,0.036
   all 27 columns,core columns,1829,111,0.926,0.788,0.031
   all 27 columns,no parallax,1829,89,0.744,0.791,0.024
   all,this model,8689,53,0.495,0.781,0.045
   all,survey held out,8689,59,0.559,0.744,0.058
   no weak references,this model,5370,59,0.522,0.760,0.041
   no weak references,survey held out,5370,70,0.614,0.707,0.060
   giants,this model,1307,39,0.351,0.822,0.033
   giants,survey held out,1307,41,0.363,0.809,0.036
   bright (G < 9),this model,5434,45,0.446,0.797,0.043
   bright (G < 9),survey held out,5434,48,0.475,0.780,0.051
   masked by 0.1.0,this model,167,219,0.650,0.653,0.162
   masked by 0.1.0,survey held out,167,298,0.883,0.647,0.192
   "masked, not weak",this model,101,130,0.857,0.713,0.089
   "masked, not weak",survey held out,101,127,0.837,0.693,0.129
   above 7500 K,this model,208,924,1.019,0.611,0.212
   above 7500 K,survey held out,208,1076,1.187,0.543,0.255
   metal-poor (JINAbase),this model,89,149,0.619,0.573,0.169
   metal-poor (JINAbase),survey held out,89,144,0.596,0.483,0.202

The thermometer alone
~~~~~~~~~~~~~~~~~~~~~

These come from a thermometer trained without a fifth of the sky. The APOGEE stars lie there, and
their parallaxes are simulated. The other two samples have real parallaxes.

.. csv-table::
   :header-rows: 1

   sample,stars,offset,miss,coverage,"miss, no parallax","coverage, no parallax"
   "APOGEE, column A_V 0 to 0.3",2370,+11,54,0.72,67,0.74
   "APOGEE, column A_V 0.3 to 1",1492,+15,72,0.68,79,0.77
   "APOGEE, column A_V 1 to 3",2477,+12,112,0.70,151,0.74
   "APOGEE, column A_V 3 to 40",1744,+13,130,0.72,175,0.71
   "APOGEE, log g -1 to 1.5",1886,-0,49,0.71,75,0.75
   "APOGEE, log g 1.5 to 2.5",2013,+21,79,0.69,92,0.78
   "APOGEE, log g 2.5 to 3.5",1654,+25,98,0.71,121,0.74
   "APOGEE, log g 3.5 to 6",2530,+15,130,0.71,150,0.69
   "APOGEE, [Fe/H] -3 to -1",1024,-28,74,0.66,83,0.79
   "APOGEE, [Fe/H] -1 to -0.5",1403,+25,68,0.70,88,0.75
   "APOGEE, [Fe/H] -0.5 to 0",3653,+11,92,0.70,114,0.72
   "APOGEE, [Fe/H] 0 to 1",2003,+29,93,0.75,114,0.74
   the flag's references,5304,-26,75,0.75,,
   Kepler giants,2710,+71,74,0.61,,

Ordinary tables
~~~~~~~~~~~~~~~

.. csv-table::
   :header-rows: 1

   rows with a temperature,number,verdict,basis is catalogue,accepted,median error
   a random DR3 sample,323,100%,14%,10%,278
   queries with few columns,19108,100%,66%,51%,167
   open clusters,49801,100%,88%,40%,205
   peculiar objects,2179,100%,33%,9%,541
